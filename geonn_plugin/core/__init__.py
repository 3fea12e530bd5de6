"""Arrays in, arrays out. Nothing here imports QGIS or Qt."""
