"""What developers run, as `python -m scripts.FOLDER.NAME`. None of it is installed."""
