# shellcheck shell=bash
# Completion for culprit. The build fills in the commands and their flags.

_culprit() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} flag words=''
  local -a known
  local -A flags=(
    # %COMMANDS%
  )
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    words="${!flags[*]} --help --version"
  else
    read -ra known <<<"${flags[${COMP_WORDS[1]}]:-}"
    for flag in "${known[@]}"; do
      case $flag in
        "$before="*'|'*) flag=${flag#*=} words=${flag//|/ }; break ;;
        "$before="*) return ;; # a value, for which bash offers files
        *) [[ $word != -* ]] || words+=" ${flag%%=*}" ;;
      esac
    done
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _culprit culprit
