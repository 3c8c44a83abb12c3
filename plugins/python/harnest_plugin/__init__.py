"""Write plugins for harnest in Python.

A plugin is a dataclass that extends `Node`, `Extractor`, `Move`, `Policy` or `Middleware`. Its fields are its
settings. The component holds every plugin that `plugin.py` defines or imports. For tests, see `harnest_plugin.testing`.
"""

from . import text
from .edit import Edit
from .evidence import ConversationEvidence, Entry, Evidence, Failure, NodeEvidence, Setting, Subject
from .host import Chat, Conversation, Executed, Host, Message, PluginError, Reasoning, Reply, Tool, ToolCall, Usage
from .kinds import About, Decision, Extractor, Middleware, Move, Node, Plugin, Policy, Traits, required, setting
from .node import Feeder, Input, Output, Task, Trial, Verdict
from .run import Call, Command, Cost, Run, Step, StepConversation, StepOutput, ToolUse
from .spec import Candidate, Retry, Spec, SpecMiddleware, SpecNode
from .view import HeldCall, HeldReply, Item, ItemKind, OfferedTool, Prices, Spent, View

__all__ = [
    "About",
    "Call",
    "Candidate",
    "Chat",
    "Command",
    "Conversation",
    "ConversationEvidence",
    "Cost",
    "Decision",
    "Edit",
    "Entry",
    "Evidence",
    "Executed",
    "Extractor",
    "Failure",
    "Feeder",
    "HeldCall",
    "HeldReply",
    "Host",
    "Input",
    "Item",
    "ItemKind",
    "Message",
    "Middleware",
    "Move",
    "Node",
    "NodeEvidence",
    "OfferedTool",
    "Output",
    "Plugin",
    "PluginError",
    "Policy",
    "Prices",
    "Reasoning",
    "Reply",
    "Retry",
    "Run",
    "Setting",
    "Spec",
    "SpecMiddleware",
    "SpecNode",
    "Spent",
    "Step",
    "StepConversation",
    "StepOutput",
    "Subject",
    "Task",
    "Tool",
    "ToolCall",
    "ToolUse",
    "Traits",
    "Trial",
    "Usage",
    "Verdict",
    "View",
    "required",
    "setting",
    "text",
]
