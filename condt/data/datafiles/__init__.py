"""What a user's data file holds, and where its episodes end.

Both decide a dataset's identity, so they lie below planning, which imports them only for a task
that names such a file.
"""
