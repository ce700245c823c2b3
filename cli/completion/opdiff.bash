# Bash splits words at colons and equals signs, so this reads the line itself and then trims each
# answer to the part that Bash replaces. The dot keeps an empty last word.
_opdiff() {
  local words
  read -ra words <<<"${COMP_LINE:0:COMP_POINT}."
  words[-1]=${words[-1]%.}
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" __complete "${words[@]:1}")
  COMPREPLY=("${COMPREPLY[@]#"${words[-1]%"$2"}"}")
}
complete -o default -F _opdiff opdiff
