"""Conversations that use every feature while everything around them fails, and then an audit.

`python -m benchmarks.soak --seed N`. The seed fixes what each caller does and the order of the
faults. Where each fault lands depends on timing.
"""
