function __opdiff_answers
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    $words[1] __complete $words[2..] "$last" | string match '*'
end
complete -c opdiff -n '__opdiff_answers >/dev/null' -f -a '(__opdiff_answers)'
