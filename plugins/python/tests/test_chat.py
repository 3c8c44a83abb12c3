"""Requests and replies, as they cross the interface."""

import json

from harnest_plugin import Chat, Command, Conversation, Reply, ToolCall
from harnest_plugin.decode import decode


def test_thoughts_go_back_with_their_reply_and_a_turn_without_any_has_no_such_key() -> None:
    chat = Chat.of("Go.")
    chat.push_reply(decode(Reply, {"text": "a", "thoughts": {"parts": [1]}}))
    chat.push_reply(decode(Reply, {"text": "b"}))
    assert [message.get("thoughts", "absent") for message in chat.body()["messages"]] == [
        "absent",
        {"parts": [1]},
        "absent",
    ]
    assert not {"model", "timeout_sec"} & chat.body().keys()


def test_a_reply_says_why_it_ended_if_the_host_does() -> None:
    garbled = decode(Reply, {"stop": "MALFORMED_FUNCTION_CALL", "malformed": True})
    assert (garbled.stop, garbled.malformed) == ("MALFORMED_FUNCTION_CALL", True)
    assert (decode(Reply, {}).stop, decode(Reply, {}).malformed) == (None, False)


def test_a_command_names_its_tool_only_if_a_wrapped_agent_called_one() -> None:
    assert [decode(Command, given).tool for given in ({"tool": "Edit"}, {"command": "ls"})] == ["Edit", None]


def test_a_request_is_that_of_the_whole_chat_wherever_its_turns_are_split() -> None:
    whole, call = Chat.of("é", system='Be "brief".'), ToolCall("1", "bash", {})
    whole.push_reply(Reply(tool_calls=[call]))
    whole.push_result(call, "]}")
    assert [message.role for message in whole.messages] == ["system", "user", "assistant", "tool"]
    for split in range(5):
        earlier = Conversation()
        earlier.extend(whole.messages[:split])
        assert json.loads(earlier.request(Chat(whole.messages[split:]))) == whole.body()
