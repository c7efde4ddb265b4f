"""One module per figure. Each defines `draw_figure(results)` and imports matplotlib."""
