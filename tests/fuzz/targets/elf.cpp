// A plugin's file, as far as it is read before any of it runs.
#include "load/elf.h"

#include "fuzzing.h"

void opdock::fuzzing::try_input(std::string_view bytes) { require_reloadable(read_elf(bytes)); }
