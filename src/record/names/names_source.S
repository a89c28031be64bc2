/* This folder's Python. build.mk lists the files, and each ends in a zero byte. */
.macro module name
    .ascii "\name\n"
    .incbin "src/record/names/\name\().py"
    .byte 0
.endm

    .section .rodata
    .globl names_loader, names_modules
    .hidden names_loader, names_modules
names_loader:
    .incbin "src/record/names/loader.py"
    .byte 0
names_modules:
    .irp name, NAMES_MODULES
    module \name
    .endr
    .byte 0

    .section .note.GNU-stack, "", @progbits
