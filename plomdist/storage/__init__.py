"""Result stores, the folders in which jobs build them, and exports."""
