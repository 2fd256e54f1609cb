"""Graphs, plots and printed tables. matplotlib and Graphviz load only with the modules that draw."""
