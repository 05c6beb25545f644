"""The mathematics: pure functions of arrays, with no files, workers or printing."""
