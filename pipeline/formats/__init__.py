"""Every reader and writer of users' files and of the files that runs store."""
