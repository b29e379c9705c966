"""Shell completion. The words are written into the script, so pressing Tab starts no program."""

from pinnrun.cli.arguments import COMMANDS
from pinnrun.compose import catalogue
from pinnrun.compose.validate import CHOICES

# Bash breaks words at `=`, so what it wants back is only the part after it. Zsh wants the whole word.
SCRIPT = r"""_pinnrun() {
    local line="${COMP_LINE:0:COMP_POINT}" word key words=""
    word="${line##* }"
    key="${word%%=*}"
    COMPREPLY=()
    if [[ $word == *=* ]]; then
        case "$key" in
@VALUES@
        esac
        COMPREPLY=($(compgen @PREFIX@-W "$words" -- "${word#*=}"))
        return
    fi
    case "$line" in
@FLAGS@
        *" "*" "*) words="@KEYS@" ;;
        *) words="@COMMANDS@ --help --version @KEYS@" ;;
    esac
    COMPREPLY=($(compgen -W "$words" -- "$word"))
    if [[ ${COMPREPLY[*]} == *= ]]; then compopt -o nospace 2>/dev/null; fi
    return 0
}
complete -o default -F _pinnrun pinnrun"""
FLAGS = {
    "new": "--from",
    "check": "--picture",
    "predict": "--out --eval --errors --outside --at",
    "export": "--resolution --at",
    "optimize": "--maximize --minimize --subject-to --at --starts --out",
    "resume": "",
    "compare": "--over --out",
}


def completion_script(shell: str) -> str:
    values = {group: catalogue.names(group) for group in ("problem", "experiment", *catalogue.GROUPS, "preset")}
    values |= {key: list(choices) for key, choices in CHOICES.items()}
    values["hydra/launcher"] = ["basic", "joblib", "submitit_local", "submitit_slurm"]
    values["hydra/sweeper"] = ["optuna"]
    keys = [*catalogue.all_keys(), "hydra/launcher", "hydra/sweeper"]
    cases = [f'{key}) words="{" ".join(names)}" ;;' for key, names in values.items()]
    flags = [f'*"pinnrun {name} "*) [[ $word == -* ]] && words="{each} --help" ;;' for name, each in FLAGS.items()]
    parts = {
        "@VALUES@": "\n".join(" " * 12 + case for case in cases),
        "@FLAGS@": "\n".join(" " * 8 + case for case in flags),
        "@KEYS@": " ".join(["--multirun", *(f"{key}=" for key in keys)]),
        "@COMMANDS@": " ".join(COMMANDS),
        "@PREFIX@": '-P "$key=" ' if shell == "zsh" else "",
    }
    script = SCRIPT
    for mark, text in parts.items():
        script = script.replace(mark, text)
    return f"autoload -U +X bashcompinit && bashcompinit\n{script}" if shell == "zsh" else script
