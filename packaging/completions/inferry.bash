# The command itself says what may follow. Where it says nothing, bash offers files.
_inferry() {
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | cut -f1)
}
complete -o default -F _inferry inferry
