"""Every choice: loop order, transposes, temporaries, sinks, vectors and threads."""
