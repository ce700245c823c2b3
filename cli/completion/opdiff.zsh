#compdef opdiff
_opdiff() {
  compadd -- ${(f)"$(${~words[1]} __complete "${(@)words[2,CURRENT-1]}" "$PREFIX")"} || _files
}
if [[ $funcstack[1] == _opdiff ]]; then _opdiff; else compdef _opdiff opdiff; fi
