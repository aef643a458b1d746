"""Cases: real turns, saved as plain files, that can be run again. See docs/testing.md."""

from baton.cases.models import Case, Outcome, ToolCall, find
from baton.cases.saving import save

__all__ = ["Case", "Outcome", "ToolCall", "find", "save"]
