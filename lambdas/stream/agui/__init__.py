"""AG-UI 1.0: a thread is a session, and a run starts, answers or joins one of its turns."""
