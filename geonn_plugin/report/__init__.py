"""Self-contained HTML pages, made from core results. Nothing here imports QGIS."""
