"""index.html: the whole report in one file that loads nothing and runs no script."""
