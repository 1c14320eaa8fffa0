from condt.jobs.client import hand_over

hand_over()

from condt.cli import main  # noqa: E402

main()
