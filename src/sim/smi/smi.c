/* An nvidia-smi for the simulated cards, since scripts count cards and read their memory with it.
 */
#include "sim/nvml/cards.h"

#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MIB_SHIFT = 20, SM_CLOCK = 1, MEMORY_CLOCK = 2, LONGEST_VALUE = 96 };

struct request {
    const char *fields, *cards;
    bool lists, shows_header, shows_units, lists_programs;
};

struct value {
    char text[LONGEST_VALUE];
    const char *unit;
};

static bool is(const char *field, const char *name) { return strcmp(field, name) == 0; }

static struct value amount(unsigned long long number, const char *unit) {
    struct value value = {.unit = unit};
    (void)snprintf(value.text, sizeof value.text, "%llu", number);
    return value;
}

static struct value text_of(const char *field, void *device) {
    struct value value = {.text = "[N/A]"};
    struct nvml_bus bus;
    int major = 0, minor = 0;
    nvmlDeviceGetPciInfo_v3(device, &bus);
    nvmlDeviceGetCudaComputeCapability(device, &major, &minor);
    if (is(field, "name") || is(field, "gpu_name"))
        nvmlDeviceGetName(device, value.text, sizeof value.text);
    else if (is(field, "uuid") || is(field, "gpu_uuid"))
        nvmlDeviceGetUUID(device, value.text, sizeof value.text);
    else if (is(field, "driver_version"))
        nvmlSystemGetDriverVersion(value.text, sizeof value.text);
    else if (is(field, "pci.bus_id") || is(field, "gpu_bus_id"))
        (void)snprintf(value.text, sizeof value.text, "%s", bus.address);
    else if (is(field, "compute_cap"))
        (void)snprintf(value.text, sizeof value.text, "%d.%d", major, minor);
    return value;
}

static struct value value_of(const char *field, int card) {
    void *device = NULL;
    struct nvml_memory memory = {0};
    int count = 0;
    unsigned megahertz = 0;
    nvmlDeviceGetHandleByIndex_v2((unsigned)card, &device);
    nvmlDeviceGetMemoryInfo(device, &memory);
    nvmlDeviceGetCount_v2(&count);
    nvmlDeviceGetClockInfo(device, strstr(field, ".mem") ? MEMORY_CLOCK : SM_CLOCK, &megahertz);
    const struct {
        const char *prefix, *unit;
        unsigned long long number;
    } amounts[] = {
        {"index", NULL, (unsigned)card},
        {"count", NULL, (unsigned)count},
        {"memory.total", "MiB", memory.total >> MIB_SHIFT},
        {"memory.used", "MiB", memory.used >> MIB_SHIFT},
        {"memory.free", "MiB", memory.free >> MIB_SHIFT},
        {"memory.reserved", "MiB", 0},
        {"clocks.", "MHz", megahertz},
        {"utilization.", "%", 0},
        {"temperature.", NULL, 0},
        {"power.draw", "W", 0},
    };
    for (size_t i = 0; i < sizeof amounts / sizeof *amounts; i++)
        if (strncmp(field, amounts[i].prefix, strlen(amounts[i].prefix)) == 0)
            return amount(amounts[i].number, amounts[i].unit);
    return text_of(field, device);
}

static void print_row(const struct request *request, int card, bool is_header) {
    char *fields = strdup(request->fields), *rest = NULL;
    const char *separator = "";
    for (char *field = strtok_r(fields, ", ", &rest); field; field = strtok_r(NULL, ", ", &rest)) {
        struct value value = value_of(field, card);
        printf("%s%s", separator, is_header ? field : value.text);
        if (value.unit && (is_header || request->shows_units))
            printf(is_header ? " [%s]" : " %s", value.unit);
        separator = ", ";
    }
    printf("\n");
    free(fields);
}

static bool is_chosen(const struct request *request, int card) {
    if (!request->cards)
        return true;
    char *cards = strdup(request->cards), *rest = NULL, *name = strtok_r(cards, ",", &rest);
    while (name && !is(name, value_of("index", card).text) &&
           !is(name, value_of("uuid", card).text))
        name = strtok_r(NULL, ",", &rest);
    bool is_named = name;
    free(cards);
    return is_named;
}

/* What is not understood gets a short table, as no options do. */
static struct request read_request(int count, char **arguments) {
    static const struct option options[] = {{"list-gpus", no_argument, NULL, 'L'},
                                            {"id", required_argument, NULL, 'i'},
                                            {"query-gpu", required_argument, NULL, 'G'},
                                            {"query-compute-apps", required_argument, NULL, 'A'},
                                            {"format", required_argument, NULL, 'F'},
                                            {0}};
    struct request request = {
        .fields = "index,name,memory.used,memory.total", .shows_header = true, .shows_units = true};
    opterr = 0;
    for (int option = 0; (option = getopt_long(count, arguments, "Li:", options, NULL)) != -1;) {
        request.lists |= option == 'L';
        request.lists_programs |= option == 'A';
        if (option == 'i')
            request.cards = optarg;
        if (option == 'G' || option == 'A')
            request.fields = optarg;
        if (option == 'F') {
            request.shows_header = !strstr(optarg, "noheader");
            request.shows_units = !strstr(optarg, "nounits");
        }
    }
    return request;
}

int main(int argument_count, char **arguments) {
    enum { NOT_FOUND = 6 };
    struct request request = read_request(argument_count, arguments);
    int count = 0, chosen = 0;
    nvmlDeviceGetCount_v2(&count);
    if (request.shows_header && !request.lists)
        print_row(&request, 0, true);
    for (int card = 0; card < count; card++) {
        if (!is_chosen(&request, card))
            continue;
        chosen++;
        if (request.lists)
            printf("GPU %d: %s (UUID: %s)\n", card, value_of("name", card).text,
                   value_of("uuid", card).text);
        else if (!request.lists_programs)
            print_row(&request, card, false);
    }
    if (!chosen)
        puts("No devices were found");
    return chosen ? EXIT_SUCCESS : NOT_FOUND;
}
