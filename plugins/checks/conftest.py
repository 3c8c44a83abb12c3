"""What the checks share: a scripted model, and one component each in Python and JavaScript, where a build is slow."""

import json
import re
import shutil
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from projects import EXAMPLES, TEMPLATES, harnest, manual, run

ADVICE = "Close every bracket."
HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def python_component(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The template of each kind, both Python examples, the manual's router, and the probes."""
    project = tmp_path_factory.mktemp("python") / "mine"
    router = project.with_name("router.py")
    router.write_text(manual("python")[-1])
    parts = gather(project, "python", [router, *EXAMPLES.glob("*/plugin.py"), HERE / "probe.py", HERE / "mistakes.py"])
    (project / "plugin.py").write_text("".join(f"from {part} import *\n" for part in parts))
    run(project, "sh", "build.sh")
    return project / "mine.wasm"


@pytest.fixture(scope="session")
def js_component(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The template of each kind, and the probe."""
    project = tmp_path_factory.mktemp("js") / "mine"
    parts = gather(project, "js", [HERE / "probe.js"])
    shutil.copy(HERE / "join.js", project)
    lines = ['import { join } from "./join.js";', *(f'import * as {part} from "./{part}.js";' for part in parts)]
    exports = ", ".join(f"{kind}Api" for kind in TEMPLATES)
    lines.append(f"export const {{ about, {exports} }} = join({', '.join(parts)});")
    (project / "plugin.js").write_text("\n".join(lines))
    run(project, "sh", "build.sh")
    return project / "mine.wasm"


def gather(project: Path, lang: str, others: list[Path]) -> list[str]:
    """Makes a project for all kinds, with `others` and each template as a module. Gives the modules' names."""
    folder, suffix = project.parent, others[0].suffix
    harnest(folder, "plugin", "new", project.name, "--lang", lang, "--kind", "node")
    script = project / "build.sh"
    script.write_text(script.read_text().replace("--world node", "--world all"))
    includes = " ".join(f"include {kind};" for kind in TEMPLATES)
    (project / "wit/all.wit").write_text(f"world all {{ {includes} }}")
    for kind, name in TEMPLATES.items():
        harnest(folder, "plugin", "new", name, "--lang", lang, "--kind", kind)
    sources = [*others, *(folder / name / f"plugin{suffix}" for name in TEMPLATES.values())]
    for number, source in enumerate(sources):
        shutil.copy(source, project / f"part{number}{suffix}")
    return [f"part{number}" for number in range(len(sources))]


class Model(BaseHTTPRequestHandler):
    """Leaves three lists in four unclosed, until it is advised not to. Asked for advice, it gives that."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = "\n".join(message["content"] for message in request["messages"])
        if "one sentence of advice" in prompt:
            text = ADVICE
        else:
            number = int(re.findall(r"holds (\d+)", prompt)[0])
            text = f"```bash\necho '[{number}{']' if ADVICE in prompt or number % 4 == 1 else ''}' > out.json\n```"
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": len(text) // 4}
        body = json.dumps({"choices": [choice], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


@pytest.fixture
def model_config() -> Iterator[str]:
    with Server(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"[models.default]\nname = 'scripted'\nbase_url = 'http://127.0.0.1:{server.server_port}/v1'\n"
        server.shutdown()
