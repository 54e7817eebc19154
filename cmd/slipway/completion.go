package main

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"
)

// completionFlag, as the last argument, has the program list what could come next.
const completionFlag = "--generate-bash-completion"

// bashCompletion asks the program itself, so it never falls behind the commands.
// It never passes "--", after which the program would run in earnest.
const bashCompletion = `_slipway() {
	local word=${COMP_WORDS[COMP_CWORD]} before=("${COMP_WORDS[@]:0:COMP_CWORD}")
	[[ " ${before[*]} " != *" -- "* ]] || return
	[[ $word != -* ]] || before+=(-)
	COMPREPLY=($(compgen -W "$(SHELL=bash "${before[@]}" ` + completionFlag + ` 2>/dev/null)" -- "$word"))
}
complete -o default -F _slipway slipway
`

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:            "completion",
		Usage:           "print a script that completes commands and flags",
		ArgsUsage:       "bash|zsh|fish",
		Description:     "Load it as a shell starts: source <(slipway completion bash)",
		HideHelpCommand: true,
		Action: func(c *cli.Context) (err error) {
			script := bashCompletion
			switch c.Args().First() {
			case "bash":
			case "zsh":
				script = "autoload -U +X bashcompinit && bashcompinit\n" + script
			case "fish":
				script, err = c.App.ToFishCompletion()
			default:
				return usageError(c, errors.New("expected bash, zsh or fish"), true)
			}
			if err == nil {
				_, err = fmt.Fprint(c.App.Writer, script)
			}
			return err
		},
	}
}
