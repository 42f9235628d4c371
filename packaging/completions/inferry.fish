# The command itself says what may follow. Where it says nothing, fish offers files.
function __inferry_offers
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    $words[1] __complete $words[2..] "$current" 2>/dev/null | string match -r '.+'
end
complete -c inferry -n '__inferry_offers >/dev/null' -f -a '(__inferry_offers)'
