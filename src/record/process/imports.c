#include "record/process/imports.h"

#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct binary {
    uintptr_t base;
    const ElfW(Dyn) * dynamic;
};

static uintptr_t dynamic_entry(struct binary binary, ElfW(Sxword) tag) {
    const ElfW(Dyn) *entry = binary.dynamic;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* glibc has already added the binary's base to these, unless they are in read-only memory. */
static const void *dynamic_table(struct binary binary, ElfW(Sxword) tag) {
    uintptr_t address = dynamic_entry(binary, tag);
    return (const void *)(address && address < binary.base ? binary.base + address : address);
}

static void **slot_among(struct binary binary, ElfW(Sxword) table, ElfW(Sxword) size,
                         const char *function) {
    const ElfW(Rela) *relocations = dynamic_table(binary, table);
    const ElfW(Sym) *symbols = dynamic_table(binary, DT_SYMTAB);
    const char *names = dynamic_table(binary, DT_STRTAB);
    size_t count =
        relocations && symbols && names ? dynamic_entry(binary, size) / sizeof *relocations : 0;
    for (size_t i = 0; i < count; i++) {
        size_t symbol = ELF64_R_SYM(relocations[i].r_info);
        if (symbol && strcmp(names + symbols[symbol].st_name, function) == 0)
            return (void **)(binary.base + relocations[i].r_offset);
    }
    return NULL;
}

struct slot_search {
    uintptr_t inside;
    const char *function;
    void **slot;
};

/* A binary that is built without a procedure linkage table has only the second kind of slot. */
static int find_slot(struct dl_phdr_info *loaded, size_t size, void *context) {
    struct slot_search *search = context;
    struct binary binary = {loaded->dlpi_addr, NULL};
    bool is_it = false;
    for (int i = 0; i < loaded->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &loaded->dlpi_phdr[i];
        uintptr_t start = binary.base + part->p_vaddr;
        is_it |= part->p_type == PT_LOAD && search->inside - start < part->p_memsz;
        if (part->p_type == PT_DYNAMIC)
            binary.dynamic = (const void *)start;
    }
    if (is_it && binary.dynamic)
        search->slot = slot_among(binary, DT_JMPREL, DT_PLTRELSZ, search->function)
                           ?: slot_among(binary, DT_RELA, DT_RELASZ, search->function);
    return is_it;
}

/* Not with dladdr, which would wait for any library's constructor that is running. */
void **imports_slot(const void *inside, const char *function) {
    struct slot_search search = {(uintptr_t)inside, function, NULL};
    dl_iterate_phdr(find_slot, &search);
    return search.slot;
}

enum access { NOT_DATA, WRITABLE, SEALED };

struct access_search {
    uintptr_t address, page_size;
    enum access access;
};

/* The loader seals only the whole pages of PT_GNU_RELRO, which comes after the PT_LOAD around it.
 */
static int find_access(struct dl_phdr_info *binary, size_t size, void *context) {
    struct access_search *search = context;
    for (int i = 0; i < binary->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &binary->dlpi_phdr[i];
        uintptr_t start = binary->dlpi_addr + part->p_vaddr, end = start + part->p_memsz;
        if (search->address < start || search->address >= end)
            continue;
        if (part->p_type == PT_LOAD && (part->p_flags & PF_W) && !search->access)
            search->access = WRITABLE;
        if (part->p_type == PT_GNU_RELRO && search->address < end - end % search->page_size)
            search->access = SEALED;
    }
    return search->access != NOT_DATA;
}

bool imports_overwrite(void **slot, void *value) {
    struct access_search search = {(uintptr_t)slot, (uintptr_t)getpagesize(), NOT_DATA};
    dl_iterate_phdr(find_access, &search);
    void *page = (void *)(search.address - search.address % search.page_size);
    if (search.access == NOT_DATA ||
        (search.access == SEALED && mprotect(page, search.page_size, PROT_READ | PROT_WRITE) != 0))
        return false;
    __atomic_store_n(slot, value, __ATOMIC_SEQ_CST);
    if (search.access == SEALED)
        mprotect(page, search.page_size, PROT_READ);
    return true;
}
