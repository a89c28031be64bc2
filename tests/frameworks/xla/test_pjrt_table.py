"""The feed's view of PJRT, against layouts from the real header and with a stand-in plug-in."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from frameworks.xla.jax_jobs import NEWEST, jax_python
from harness import GIB, MIB, PROGRAMS, ROOT, run, squeezed

HOST = Path(__file__).with_name("stand_in_host.py")
FEED = ROOT / "src/record/feeds/xla"
# For each of the feed's fields, the names that it may have in PJRT's struct.
REAL_NAMES = {
    "aliased": "alias_size_in_bytes",
    "argument_count": "num_args",
    "arguments": "argument_lists argument_size_in_bytes",
    "context": "user_arg",
    "count": "num_addressable_devices num_devices num_outputs num_output_types",
    "device": "device dst_device",
    "device_count": "num_devices",
    "devices": "addressable_devices devices",
    "executable": "loaded_executable executable",
    "in_use": "bytes_in_use",
    "largest_hole": "largest_free_block_bytes",
    "length": "message_size kind_size executable_name_size",
    "lengths": "memory_kind_sizes",
    "limit": "bytes_limit",
    "made": "dst_buffer out_buffer buffer_out buffer",
    "memory": "memory dst_memory",
    "only_device": "execute_device",
    "option_count": "num_options",
    "options": "create_options",
    "ordinal": "local_hardware_id",
    "outputs": "output_lists output_size_in_bytes",
    "program": "executable",
    "rank": "num_dims shape_num_dims",
    "ranks": "dim_sizes",
    "reserved": "pool_bytes",
    "sizes": "dims shape_dims",
    "temporaries": "temp_size_in_bytes",
    "text": "message kind executable_name",
    "texts": "memory_kinds",
    "type": "type shape_element_type",
    "types": "output_types",
}


def host(folder, case, plugin="xla_cuda_plugin.so", **arguments):
    plugin = PROGRAMS / "xla" / plugin
    result = run(folder, jax_python(NEWEST), HOST, case, plugin, json.dumps(arguments))
    assert result.status == 0, result.stderr
    return result


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return json.loads(host(tmp_path_factory.mktemp("layouts"), "layouts").stdout)


def test_each_entry_and_field_is_where_the_header_has_it(real):
    declared = (FEED / "pjrt.h").read_text().replace("\\\n", " ")
    entries = re.findall(r" X\((\w+), \d+, (.*?;)\)", declared)
    assert len(entries) > 30
    option = real["offsets"]["option"]
    claims = [
        f"sizeof(struct pjrt_table) == {real['start']}",
        f"offsetof(struct pjrt_option, name_length) == {option['name_size']}",
        f"offsetof(struct pjrt_option, type) == {option['type']}",
        f"offsetof(struct pjrt_option, length) == {option['value_size']}",
    ]
    for entry, fields in entries:
        offsets = real["offsets"][f"PJRT_{entry}"]
        claims.append(f"PJRT_{entry} == {real['places'][f'PJRT_{entry}']}")
        for field in re.findall(r"\b(?!unused)(\w+);", fields):
            name = next(name for name in REAL_NAMES.get(field, field).split() if name in offsets)
            claims.append(f"offsetof(struct pjrt_{entry}, {field}) == {offsets[name]}")
    source = "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    command = ["cc", "-fsyntax-only", "-include", FEED / "pjrt.h", "-xc", "-"]
    result = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")


def test_each_type_has_the_headers_number_and_width(real):
    rows = re.findall(r'\[(\d+)\] = \{"(\w+)", (\d+)\}', (FEED / "shapes.c").read_text())
    assert len(rows) > 25
    prefixes = {
        "bool": "PRED",
        "int": "S",
        "uint": "U",
        "float": "F",
        "bfloat": "BF",
        "complex": "C",
    }
    for number, name, bits in rows:
        kind, width, rest = re.fullmatch(r"([a-z]+)(\d*)_?(\w*)", name).groups()
        assert real["types"][f"{prefixes.get(kind, kind.upper())}{width}{rest.upper()}"] == int(
            number
        )
        assert bits == (width or "8")


@pytest.mark.parametrize("plugin", ["libtpu.so", "pjrt_c_api_cpu_plugin.so"])
def test_a_plugin_for_other_hardware_is_left_alone(tmp_path, plugin):
    result = host(tmp_path, "offer", plugin)
    assert (result.stdout, result.stderr) == ("left alone\n", "")
    assert "JAX" not in result.text()


def test_a_later_table_is_recognised(tmp_path):
    assert host(tmp_path, "offer", minor=500, entries=300).stdout == "replaced\n"


@pytest.mark.parametrize(
    ("table", "version"),
    [({"minor": 56}, "0.56"), ({"major": 1, "minor": 0}, "1.0"), ({"entries": 96}, "0.114")],
)
def test_an_unknown_table_is_left_alone_and_the_report_says_so(tmp_path, table, version):
    result = host(tmp_path, "offer", **table)
    assert (result.stdout, result.stderr) == ("left alone\n", "")
    assert f"does not recognise this JAX (PJRT {version})" in squeezed(result.text())
    assert result.device()["ledger"]["libraries"] == 100 * MIB


@pytest.mark.parametrize(
    "message",
    [
        "Out of memory while trying to allocate 10000000004 bytes.",
        "Out of memory while trying to allocate 9.31GiB.",
        "Failed to allocate request for 9.31GiB (10000000004B) on device ordinal 0",
    ],
)
def test_an_error_that_the_step_itself_returns(tmp_path, message):
    result = host(tmp_path, "refuse", message=message)
    assert result.stdout == "passed on\n"
    (failure,) = result.report()["failures"]
    assert (failure["bytes"], failure["shape"]) == (10_000_000_004, [2_500_000_001])
    assert "jit_f has arguments" in result.stderr


def test_a_refusal_deep_in_the_autotuners_message(tmp_path):
    message = f"Autotuning failed for {'x' * 9000}: Out of memory while trying to allocate 8.50GiB."
    result = host(tmp_path, "refuse", message=message, entry="Client_Compile")
    assert result.report()["failure"]["bytes"] == 8.5 * GIB
    assert "--xla_gpu_autotune_level=0" in result.stderr


@pytest.mark.parametrize(
    "message",
    [
        "",
        "Shared memory size limit exceeded: requested 131072, available: 101376",
        "Out of host memory while trying to allocate 9.31GiB.",
        "Out of memory while trying to allocate 9.31GiB with allocator xla_gpu_host_bfc.",
        "Out of memory while trying to allocate ",
        f"Out of memory while trying to allocate {'9' * 40}PiB",
    ],
)
def test_other_errors_are_no_failure(tmp_path, message):
    result = host(tmp_path, "refuse", message=message)
    assert (result.stdout, result.stderr) == ("passed on\n", "")
    assert result.report()["failures"] == []
