# Prints the exported names in cuda.h or cuda_runtime_api.h: those that are declared, those that a
# macro renames them to, and their twins for a default stream in each thread.
s/.*(CUDAAPI|CUDARTAPI) +(cu[A-Za-z0-9_]+) *\(.*/\2/p
s/^ *# *define +cu[A-Za-z0-9_]+ +(cu[A-Za-z0-9_]+) *$/\1/p
s/^ *# *define +cu.*_API_PTSZ\((cu[A-Za-z0-9_]+)\).*/\1\n\1_ptsz/p
s/^ *# *define +cu.*_API_PTDS\((cu[A-Za-z0-9_]+)\).*/\1\n\1_ptds/p
