package gate

import (
	_ "embed"
	"path"
	"strconv"
	"strings"
)

var (
	//go:embed volume.sh
	volumeScript string
	//go:embed cache-prelude.sh
	cachePreludeScript string
	//go:embed cache-checkout.sh
	cacheCheckoutScript string
	//go:embed git.sh
	gitScript string
	//go:embed post-checkout.sh
	postCheckoutScript string
	//go:embed pre-command.sh
	preCommandScript string
	//go:embed save-paths.sh
	savePathsScript string
)

var (
	volumeCode        = Compact(preludeScript + volumeScript)
	cacheCheckoutCode = Compact(preludeScript + cachePreludeScript + cacheCheckoutScript)
	gitCode           = Compact(cachePreludeScript + gitScript)
	postCheckoutCode  = Compact(cachePreludeScript + postCheckoutScript)
	preCommandCode    = Compact(cachePreludeScript + preCommandScript)
	savePathsCode     = Compact(cachePreludeScript + savePathsScript)
)

// The directories of a cache volume. It also has one for each absolute path.
const (
	// LinksDirectory is mounted at [CachePath]. It has the targets of the paths that are symlinks, by uid.
	LinksDirectory = "links"
	// BuildsDirectory has the checkout, and KeptDirectory its cached paths while it is cloned. They are in one mount with each other,
	// so that a command's container can rename between them.
	BuildsDirectory = LinksDirectory + "/builds"
	KeptDirectory   = LinksDirectory + "/kept"
	// PreviousDirectory has the previous job's files during the checkout, and ObjectsDirectory a mirror for each repository.
	PreviousDirectory = "previous"
	ObjectsDirectory  = "objects"
)

const (
	// CacheRootPath is where the agent's and the checkout's containers have the whole volume.
	CacheRootPath = "/slipway-cache-volume"
	// CachePath is where a command container has [LinksDirectory].
	CachePath = "/slipway-cache"
	// CachePathsVar lists those paths, with commas between them.
	CachePathsVar = "SLIPWAY_CACHE_PATHS"
	// CacheNewsVar holds a line for the job's log.
	CacheNewsVar = "SLIPWAY_CACHE"
	// UsersVar, if set in the agent's container, has its gate pass on the workers' uids to [Shell.CheckVolume].
	UsersVar = "SLIPWAY_USERS"
)

// The roles of workers, as their gates name them.
const (
	CheckoutRole = "checkout"
	CommandRole  = "user"
)

// Volume is a cache volume as a gate checks it.
type Volume struct {
	// Root is where all of it is mounted.
	Root, Claim string
	Bytes       int64
	// Roles are those of the workers whose uids must be the same in each job.
	Roles []string
	// Directories are to be opened to every user.
	Directories []string
}

// CheckVolume exits unless a cache volume has room, can be written, and holds nobody else's files.
func (s Shell) CheckVolume(v Volume) []string {
	kibibytes := strconv.FormatInt(v.Bytes>>10, 10)
	return s.run(volumeCode, v.Root, v.Claim, kibibytes, strings.Join(v.Roles, " "), strings.Join(v.Directories, " "))
}

// CacheCheckout has the agent's checkout take git's objects and the unchanged files from the volume. If the checkout does not fit,
// it empties the volume, including the commands' directories.
func (s Shell) CacheCheckout(directories []string) []string {
	return s.run(cacheCheckoutCode, s.hook(gitCode), strings.Join(directories, " "))
}

// PostCheckoutHook is the agent's hook that ends what CacheCheckout began.
func (s Shell) PostCheckoutHook() string { return s.hook(postCheckoutCode) }

// PreCommandHook is the agent's hook that restores cached paths.
func (s Shell) PreCommandHook() string { return s.hook(preCommandCode) }

// SavePathsHook is the agent's pre-exit hook that saves the cached paths which the job created or replaced.
func (s Shell) SavePathsHook() string { return s.hook(savePathsCode) }

func (s Shell) hook(code string) string {
	interpreter := strings.Join(s, " ")
	if !path.IsAbs(interpreter) {
		interpreter = "/usr/bin/env " + interpreter
	}
	return "#!" + interpreter + "\n" + code + "\n"
}
