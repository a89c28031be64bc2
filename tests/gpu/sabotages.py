"""For each check, a fault in the recorder or in a rule that it must notice, and its complaint."""

import re
import shutil
import subprocess
from typing import NamedTuple

from harness import BUILD, ROOT


class Sabotage(NamedTuple):
    pattern: str
    replacement: str

    def changes(self, root):
        """Each source under `root` that it changes, with the new text. It spares the simulator."""
        for path in sorted(root.glob("src/**/*.[ch]")):
            text, count = re.subn(self.pattern, self.replacement, path.read_text())
            if count and not path.is_relative_to(root / "src/sim"):
                yield path, text

    def build_in(self, folder):
        """Starts from the present build, so that only what the fault touches is compiled."""
        for name in ("src", "include", "scripts"):
            shutil.copytree(ROOT / name, folder / name)
        for name in ("obj/recorder", "obj/analyser", "obj/simulator", "html", "bin", "lib"):
            shutil.copytree(BUILD / name, folder / "build" / name)
        shutil.copy2(ROOT / "Makefile", folder)
        (folder / "tests").symlink_to(ROOT / "tests")
        (folder / "build/gpu").symlink_to(BUILD / "gpu")
        for path, text in self.changes(folder):
            path.write_text(text)
        subprocess.run(["make", "-s", "WERROR=-w", "all"], cwd=folder, check=True)
        return folder / "build"


def at_start_of(function, statement):
    """Finds the function wherever it is defined, so that the table outlives most edits."""
    return Sabotage(rf"(?m)^(\w[^\n=]*\b{function}\([^;{{]*\) {{)", rf"\1 {statement}")


def no_rule(cause):
    """Every cause has a `detect`, so this one's is told by the DEFINE_CAUSE that follows it."""
    detect = at_start_of("detect", "return ABSENT;")
    return detect._replace(pattern=rf"{detect.pattern}(?=(?s:.*)^DEFINE_CAUSE\({cause},)")


RESOLVER_UNWRAPPED = at_start_of("wrap_resolved", "return;")
NO_BLOCKS = at_start_of("record_block", "return;")
SOME_FREES_LOST = at_start_of("record_block_free", "static int n; if (++n % 7 == 0) return;")
NO_SHAPES = at_start_of("pending_tensor_claim", "return 0;")
NO_NAMES = at_start_of("naming_is_due", "return false;")
ERRORS_IGNORED = at_start_of("record_error", "return;")
NO_REPORT_AT_ONCE = at_start_of("reporter_out_of_memory", "return;")
NO_REPORT_AT_THE_END = at_start_of("report_at_ending", "return;")
FREE_MEMORY_HALVED = Sabotage(r"(RECORD_FREE_MEMORY, NUMBERS\([^;]*\.free_bytes)\)", r"\1 / 2)")

# check: the fault, and a part of the complaint
SABOTAGES = {
    "the_resolver_agrees_with_the_table": (RESOLVER_UNWRAPPED, "became"),
    "the_ledger_has_the_drivers_free_memory": (FREE_MEMORY_HALVED, "free memory is"),
    "a_context_costs_what_nvml_says": (
        at_start_of("cost_of_contexts", "return 1 << 20;"),
        "the context's cost is 1.0 MiB",
    ),
    "the_drivers_rounding_is_accounted_for": (
        at_start_of("rounding_borne_out", "return 0;"),
        "the rounding is 0.0 MiB",
    ),
    "a_refusal_within_the_drivers_slack_has_a_cause": (
        at_start_of("driver_slack", "return 64 << 20;"),
        "not working-set",
    ),
    "a_refusal_leaves_a_graph_capture_intact": (
        Sabotage("CU_STREAM_CAPTURE_MODE_RELAXED", "CU_STREAM_CAPTURE_MODE_GLOBAL"),
        "'end_of_capture': 901",
    ),
    "a_refused_launch_is_reported": (ERRORS_IGNORED, "no failure was recorded"),
    "a_refused_graph_is_reported": (ERRORS_IGNORED, "no failure was recorded"),
    "a_refused_pin_is_blamed_on_the_host": (no_rule("pinned_limit"), "not pinned-limit"),
    "a_spill_into_the_hosts_ram_is_found": (no_rule("spilled"), "not spilled"),
    "the_runtime_hands_out_our_wrappers": (RESOLVER_UNWRAPPED, "it gave the driver's own"),
    "each_runtime_call_gives_one_event": (
        at_start_of("on_cuMemHostRegister_v2", "return real(address, bytes, flags);"),
        "'cudaHostRegister': 0",
    ),
    "a_reset_frees_what_the_driver_frees": (
        at_start_of("on_cuDevicePrimaryCtxReset_v2", "return real(device);"),
        "but the driver says",
    ),
    "a_normal_exit_is_undisturbed": (at_start_of("at_exit", "return;"), '"exited", 7'),
    "a_leak_in_a_static_program_has_its_line": (no_rule("growth"), "not growth"),
    "a_refused_launch_in_a_static_program_has_its_line": (
        at_start_of("place_of", "return (struct place){0};"),
        "place",
    ),
    "pytorch_starts_and_is_followed": (NO_BLOCKS, "PyTorch feed"),
    "the_trace_of_a_transformer": (NO_NAMES, "parameter is 0.0 MiB"),
    "the_trace_of_a_cnn": (SOME_FREES_LOST, "assert_equals_pytorch"),
    "the_trace_of_a_compiled_step": (SOME_FREES_LOST, "assert_equals_pytorch"),
    "the_trace_of_generate": (NO_NAMES, "parameter is 0.0 MiB"),
    "what_each_library_costs": (FREE_MEMORY_HALVED, "free memory is"),
    "what_convolutions_take_as_workspace": (SOME_FREES_LOST, "the peak is"),
    "what_recording_adds_to_a_step": (NO_BLOCKS, "the step was not recorded"),
    "the_logits_copy_is_named": (NO_SHAPES, '["shape"] =='),
    "a_leak_is_growth_with_its_holder": (no_rule("growth"), "not growth"),
    "fragmentation_is_found_and_its_cure_works": (
        Sabotage("expandable_segments:True", "expandable_segments:False"),
        "cured ended with 1",
    ),
    "a_retry_is_silent_and_a_caught_error_is_not": (NO_REPORT_AT_ONCE, "was not reported"),
    "the_async_backend_is_followed": (
        at_start_of("on_cuMemFreeAsync", "return real(address, stream);"),
        "[10, 100, 200, 500]",
    ),
    "a_cuda_graph_survives_a_failure_in_its_capture": (
        Sabotage("CU_STREAM_CAPTURE_MODE_RELAXED", "CU_STREAM_CAPTURE_MODE_GLOBAL"),
        "ended with",
    ),
    "a_neighbour_is_blamed": (no_rule("other_process"), "not other-process"),
    "each_card_has_its_own_ledger": (
        at_start_of("driver_current_device", "return 0;"),
        "the failure is on GPU 0",
    ),
    "the_rank_that_failed_is_found": (Sabotage('"RANK"', '"NO_RANK"'), "the ranks are"),
    "a_triton_kernel_is_undisturbed": (NO_BLOCKS, "assert_equals_pytorch"),
    "a_failure_in_cupy_is_reported": (NO_REPORT_AT_THE_END, "no report was printed"),
    "the_arrays_and_the_limit_of_cupy_are_seen": (NO_NAMES, 'job.failure["shape"] =='),
    "jax_is_blamed_for_its_reservation": (no_rule("reservation"), "not reservation"),
    "the_arrays_and_the_failing_step_of_jax_are_seen": (
        at_start_of("steps_see_dispatch", "return;"),
        "the arrays are",
    ),
    "the_feed_does_not_make_jax_wait": (
        at_start_of("plugin_is_ready", "ASK(Event_Await, .event = event);"),
        "a dispatch waited for the card",
    ),
    "a_sticky_error_is_not_called_out_of_memory": (ERRORS_IGNORED, "not not-memory"),
}
