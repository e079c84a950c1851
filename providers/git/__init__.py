"""Git, through dulwich. The `git` program is never run."""
