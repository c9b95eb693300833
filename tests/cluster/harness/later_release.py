"""Builds a release of the future: this checkout with a further field in every record, and two further messages."""

import os
import re
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
SYSTEM = os.environ.get("IN_DEBIAN", "host")
VERSION = "99.0.0"

FIELDS = re.compile(r"(never_grows = true;\s*)?static auto fields\(auto& [^)]*\) \{\s*return std::tie\(([^)]*)\);")

FURTHER_MESSAGES = """
struct FurtherNotice : Empty {
    static constexpr auto type = MessageType{1000};
};
struct FurtherRequest : Empty {
    static constexpr auto type = MessageType{1001};
    using Reply = Empty;
};
"""
SERVE_THEM = """
    serve<FurtherRequest>([](PeerId, FurtherRequest, const Callback<Empty>& done) { done(Empty{}); });
"""
SEND_THEM = """
    if (frame.type < 1000) {
        tell(to, FurtherNotice{});
        ask(to, FurtherRequest{}, std::chrono::hours(1), [](const Result<Empty>& reply) {
            log::info("the further request: {}", reply ? "served" : reply.error().message);
        });
    }
"""


def _with_further_field(found: re.Match[str]) -> str:
    if found[1]:
        return found[0]
    names = ", ".join(filter(None, [found[2], "m.further"]))
    return f"uint64_t further = UINT64_MAX; static auto fields(auto& m) {{ return std::tie({names});"


def _insert_after(pattern: str, addition: str, text: str) -> str:
    changed, count = re.subn(pattern, lambda found: found[0] + addition, text)
    assert count == 1, f"{count} places match {pattern}"
    return changed


def _later_form(name: str, text: str) -> str:
    if name == "configure.ac":
        return re.sub(r"(AC_INIT\(\[pmix_custom\], )\[[^]]*\]", rf"\1[{VERSION}]", text)
    if name == "src/peer/messenger.cpp":
        text = _insert_after(r'#include "peer/messenger.h"\n', '#include "base/log.h"\n', text)
        text = _insert_after(r"namespace pmix_custom \{", FURTHER_MESSAGES, text)
        text = _insert_after(r"router_\.deliver_to\(\*this\);", SERVE_THEM, text)
        return _insert_after(r"void Messenger::send\(.*\{", SEND_THEM, text)
    return FIELDS.sub(_with_further_field, text) if name.endswith((".h", ".cpp")) else text


def build() -> Path:
    """Returns its stage. A file that is as it was last time is not compiled again."""
    tree = CHECKOUT / "build-contrib" / SYSTEM / "later-release"
    tops = "Makefile.am README README.md configure.ac contrib doc m4 plugins src tests".split()
    sources = {path.relative_to(CHECKOUT) for top in tops for path in [CHECKOUT / top, *(CHECKOUT / top).rglob("*")]
               if path.is_file()}
    for name in sources:
        content = _later_form(str(name), (CHECKOUT / name).read_bytes().decode("latin-1")).encode("latin-1")
        copy = tree / name
        if not copy.exists() or copy.read_bytes() != content:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
            copy.chmod((CHECKOUT / name).stat().st_mode)
    for copy in [*tree.glob("src/**/*.cpp"), *tree.glob("plugins/**/*.cpp")]:
        if copy.relative_to(tree) not in sources:
            copy.unlink()
    subprocess.run([tree / "contrib/test", "--only", "build"], env=os.environ | {"CXXFLAGS": "-O0"}, check=True)
    return tree / "build-contrib" / SYSTEM / "test/stage"
