"""What every function needs from its environment: settings, logs, metrics and AWS clients."""
