"""The SQLite file: releases, last-applied configs, the journal and history."""
