"""The manicap command: one thin file a subcommand, with nothing heavy imported at start-up."""
