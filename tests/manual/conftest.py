# They are the pages' own programs, some of which are tests.
collect_ignore = ["files"]
