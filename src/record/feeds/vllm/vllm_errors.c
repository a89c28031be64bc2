#include "record/feeds/vllm/vllm_errors.h"

#include "record/events/driver_events.h"
#include "record/events/error_words.h"
#include "record/events/raised_errors.h"
#include "record/events/refusals.h"
#include "record/feeds/vllm/error_watch.h"
#include "trace/vllm_verdicts.h"

static const char *const loggers[] = {
    "vllm.v1.engine.core",
    "vllm.v1.executor.multiproc_executor",
    "vllm.engine.multiprocessing.engine",
    "vllm.executor.multiproc_worker_utils",
};

static void see_message(const char *message, bool is_new) {
    const char *verdict =
        is_new && !error_is_relayed(message) ? vllm_verdict_in(message).words : NULL;
    if (verdict)
        record_unseen_refusal(verdict, ERROR_FROM_UNCAUGHT);
    /* An error that was seen before, here or in PyTorch, has closed its refusal. */
    if (verdict || (refusals_any_recent(TRACE_BLAME_WINDOW_US) && error_words_in(message).meaning))
        raised_errors_give_up();
}

static void see_exception(object *exception, bool is_new) {
    object *message = exception ? py.to_string(exception) : NULL;
    const char *text = message ? py.as_utf8(message) : NULL;
    py.clear_error();
    if (text)
        see_message(text, is_new);
    py.release(message);
}

/* Only to compare with: a reference would keep its frames' tensors alive. */
static const object *left_engine;

static void see_leaving_engine(object *exception) {
    left_engine = exception;
    see_exception(exception, true);
}

/* An engine that fails to start frees its model before anything logs the error. */
static void watch_engine(void) {
    static bool is_watched;
    object *module = is_watched ? NULL : py.dict_get(py.modules(), "vllm.v1.engine.core");
    object *engine = module ? py.attribute(module, "EngineCore") : NULL;
    py.clear_error();
    if (engine) {
        is_watched = true;
        error_watch_method(engine, "_initialize_kv_caches", see_leaving_engine);
    }
    py.release(engine);
}

/* A filter, since logging.config removes handlers. It lets every record pass. */
static object *see_logged(object *self, object *arguments) {
    object *record = NULL, *kind = NULL, *exception = NULL, *traceback = NULL;
    object *raised = py.parse(arguments, "O", &record) ? py.attribute(record, "exc_info") : NULL;
    if (raised && py.is_true(raised) == 1 && py.parse(raised, "OOO", &kind, &exception, &traceback))
        see_exception(exception, exception != left_engine);
    py.clear_error();
    py.release(raised);
    watch_engine();
    return py.build("i", 1);
}

/* At a prompt or in a notebook, which set sys.ps1, sys.last_value may be from long ago. */
static object *see_uncaught(object *self, object *arguments) {
    object *last = py.system_object("ps1") ? NULL : py.system_object("last_value");
    see_exception(last, last != left_engine);
    return py.build("");
}

static void call_with_function(object *target, const char *name, struct python_method *method) {
    object *function = target ? py.new_function(method, NULL, NULL) : NULL;
    py.release(function ? py.call_method(target, name, "O", function) : NULL);
    py.clear_error();
    py.release(function);
    py.release(target);
}

/* Only those that exist: logging.config would disable one that was made before its time. */
static void watch_loggers(void) {
    static struct python_method filter = {"oomtrace", see_logged, TAKES_TUPLE, NULL};
    static bool is_watched[sizeof loggers / sizeof *loggers];
    object *logging = py.dict_get(py.modules(), "logging");
    object *root = logging ? py.attribute(logging, "root") : NULL;
    object *manager = root ? py.attribute(root, "manager") : NULL;
    object *existing = manager ? py.attribute(manager, "loggerDict") : NULL;
    py.clear_error();
    for (size_t i = 0; existing && i < sizeof loggers / sizeof *loggers; i++) {
        object *logger = is_watched[i] ? NULL : py.dict_get(existing, loggers[i]);
        if (logger) {
            is_watched[i] = true;
            call_with_function(py.build("O", logger), "addFilter", &filter);
        }
    }
    py.release(existing);
    py.release(manager);
    py.release(root);
}

void vllm_errors_watch(void) {
    static struct python_method exit_entry = {"oomtrace", see_uncaught, TAKES_TUPLE, NULL};
    static bool has_exit_entry;
    /* This entry is newer than the one that ends all naming, and so runs before it. */
    if (!has_exit_entry) {
        has_exit_entry = true;
        call_with_function(py.import("atexit"), "register", &exit_entry);
    }
    watch_loggers();
    watch_engine();
}
