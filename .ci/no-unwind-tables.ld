/* Leaves the unwind tables out of the sidecar, where they would be 9% of the file. Nothing reads them,
   since a release build aborts on panic and has no symbols. The C runtime's own must stay for GNU ld. */
SECTIONS {
  /DISCARD/ : { *(EXCLUDE_FILE(*crt*.o) .eh_frame) *(.gcc_except_table*) }
} INSERT AFTER .text;
