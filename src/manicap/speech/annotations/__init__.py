"""Files that say what is spoken when, one format a file, and how they find their audio."""
