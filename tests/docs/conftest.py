from support.guides import follow  # noqa: F401
