package render

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/gate"
	"github.com/slipway-ci/slipway/internal/render/policy"
)

// HoldVar in a build's env takes the place of each step's holdOnFailure.
const HoldVar = "SLIPWAY_HOLD_ON_FAILURE"

const holdVolume = "slipway-hold"

// readHold finds how long the pod stays if its job fails. A hold that cannot be had never keeps the job from running.
func (d *draft) readHold() {
	field, asked := "kubernetes.holdOnFailure", d.plugin.HoldOnFailure
	if text := strings.TrimSpace(d.Job.Env[HoldVar]); text != "" {
		fromEnv, err := time.ParseDuration(text)
		if err != nil || fromEnv < 0 {
			d.cautions.Addf("env."+HoldVar, "expected a duration such as 30m, found %.40q", text)
		} else {
			field, asked = "env."+HoldVar, fromEnv
		}
	}
	if asked == 0 {
		return
	}
	if d.Config.MaxHold == 0 {
		d.cautions.Addf(field, "this cluster holds no pods; its operator turns that on with max-hold")
		return
	}
	if why := policy.WhyNoHold(d.Config, d.Job); why != "" {
		d.cautions.Addf(field, "%s", why)
		return
	}
	if asked > d.Config.MaxHold {
		d.cautions.Addf(field, "this cluster's max-hold is %s, so the step gets that; ask for no more", duration.HumanDuration(d.Config.MaxHold))
	}
	d.hold = min(asked, d.Config.MaxHold)
}

func (d *draft) holdSeconds() int64 { return int64(math.Ceil(d.hold.Seconds())) }

// addHold has the job's env saved in memory, where only the command containers find it.
func (d *draft) addHold() {
	if d.hold == 0 {
		return
	}
	d.annotations[kubejob.HoldAnnotation] = fmt.Sprint(d.hold)
	d.share(memoryVolume(holdVolume), corev1.VolumeMount{MountPath: gate.HoldPath}, d.commandNames()...)
	d.addHook("pre-command", d.commonShell().SaveEnvHook(), d.commandNames()...)
	d.addHook("pre-exit", d.commonShell().PreExitHook(), d.commandNames()...)
	for c := range d.commandContainers() {
		setEnv(c, envVar(gate.HoldSecondsVar, strconv.FormatInt(d.holdSeconds(), 10)))
		setEnv(c, envVar(gate.HeldForVar, duration.HumanDuration(d.hold)))
	}
}
