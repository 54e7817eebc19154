// Package isolation keeps a real node away from the host: it gives the node
// its own namespaces, mounts and cgroups, and lets other commands in.
package isolation
