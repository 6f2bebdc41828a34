"""The networks of Takahiro Shinozaki's lecture "Neural networks", one a file, and what they share."""
