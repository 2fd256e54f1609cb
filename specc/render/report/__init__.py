"""`report.html`: a fit or a sweep in one page that needs no network and no script."""
