"""QGIS layers to arrays and back, their styles, and the writer that every output goes through."""
