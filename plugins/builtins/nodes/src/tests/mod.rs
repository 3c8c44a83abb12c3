//! The nodes, run against a scripted model and a real bash.

mod cli;
mod commands;
mod faults;
mod judges;
mod long_work;
mod merges;
mod models;
mod reasoning;
mod steering;

use std::process::Command;

use harnest_plugin::{Executed, Feeder, Host, Input, Node, Output, Reply, ToolCall, Trial, Value};

use crate::agent::Agent;

/// Runs each command in a new temporary folder, after `setup`.
fn bash(setup: &'static str) -> Host {
    Host::default().on_exec(move |command| {
        let script =
            format!("dir=$(mktemp -d) && trap 'rm -r \"$dir\"' EXIT && cd \"$dir\" || exit\n{setup}\nbash -c \"$0\"");
        let output = Command::new("bash").args(["-c", &script, command]).output().unwrap();
        let executed = Executed::new(output.status.code().unwrap(), &String::from_utf8_lossy(&output.stdout));
        Executed { stderr: String::from_utf8_lossy(&output.stderr).into(), ..executed }
    })
}

fn input(texts: &[&str]) -> Input {
    let feeders = texts.iter().map(|&text| Feeder { text: text.into(), ..Feeder::default() }).collect();
    Input { trial: Trial { instruction: "Do it.\n".into(), ..Trial::default() }, feeders }
}

fn block(command: &str) -> Reply {
    format!("```bash\n{command}\n```").as_str().into()
}

fn truncated(text: &str) -> Reply {
    Reply { truncated: true, ..text.into() }
}

/// A reply that calls each tool with its arguments.
fn calls<const N: usize>(calls: [(&str, Value); N]) -> Reply {
    let call = |(id, (name, arguments)): (usize, (&str, Value))| ToolCall {
        id: id.to_string(),
        name: name.into(),
        arguments,
        ..ToolCall::default()
    };
    Reply { tool_calls: calls.into_iter().enumerate().map(call).collect(), ..Reply::default() }
}

/// Runs the agent in a shell where each command succeeds in silence, but `hang` runs out of time.
fn run(agent: Agent, replies: impl IntoIterator<Item = Reply>) -> (Host, Output) {
    let host = Host::default().on_exec(|command| Executed { timed_out: command == "hang", ..Executed::new(0, "") });
    let host = host.with_replies(replies);
    let output = agent.run(&host, &input(&[])).unwrap();
    (host, output)
}

/// The turns of the last request that follow the system message and the prompt.
fn turns(host: &Host) -> Vec<String> {
    host.chats().pop().unwrap().messages.into_iter().skip(2).map(|message| message.content).collect()
}
