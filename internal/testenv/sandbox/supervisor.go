package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/isolation"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/kube"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

// registryDir is in the sandbox's own /run, and so in memory.
const registryDir = "/run/registry"

// supervise runs the cluster until ctx ends or a daemon does.
func supervise(ctx context.Context, p *plan, ready func()) error {
	running, fail := context.WithCancelCause(ctx)
	daemons := &kube.Cluster{Dir: p.Cluster.Dir, LogDir: p.Cluster.LogDir, Programs: p.Programs, Fail: fail}
	defer daemons.Wait()
	defer fail(nil)

	var err error
	if p.Cluster.RealNode {
		err = startReal(running, daemons, p.Images)
	} else {
		err = startSimulated(running, daemons)
	}
	if err == nil {
		err = serveControl(running, daemons)
	}
	if err != nil {
		fail(err)
	} else {
		ready()
	}
	<-running.Done()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

func startReal(ctx context.Context, daemons *kube.Cluster, images []image.Named) error {
	if err := isolation.Furnish(kube.NodeName); err != nil {
		return err
	}
	if err := daemons.SetUpNetwork(ctx); err != nil {
		return err
	}
	var group errgroup.Group
	group.Go(func() error { return startRegistry(ctx, daemons, images) })
	group.Go(func() error {
		if err := daemons.StartControlPlane(ctx, kube.NodeEndpoint); err != nil {
			return err
		}
		progress("the control plane is up; starting the node")
		if err := daemons.StartNode(ctx); err != nil {
			return err
		}
		return daemons.AwaitControllers(ctx)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	progress("the node is up; unpacking images")
	return daemons.RunPod(ctx, image.BusyBox, image.Agent)
}

// startRegistry serves images for as long as this process lives.
func startRegistry(ctx context.Context, daemons *kube.Cluster, images []image.Named) error {
	log, err := os.Create(filepath.Join(daemons.LogDir, "registry.log"))
	if err := errors.Join(err, os.Mkdir(registryDir, 0o700)); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", kube.RegistryAddress)
	if err != nil {
		return fmt.Errorf("starting the registry: %w", err)
	}
	go func() {
		daemons.Fail(fmt.Errorf("serving the registry: %w", http.Serve(listener, image.NewRegistry(registryDir, log))))
	}()
	for _, img := range images {
		if err := image.Push(ctx, kube.RegistryAddress, img.Name, img.Spec); err != nil {
			return err
		}
	}
	return nil
}

func startSimulated(ctx context.Context, daemons *kube.Cluster) error {
	api, err := kube.LoopbackEndpoint()
	if err != nil {
		return fmt.Errorf("picking a port: %w", err)
	}
	if err := daemons.StartControlPlane(ctx, api); err != nil {
		return err
	}
	if _, err := simnode.Start(ctx, daemons.Client, simnode.Options{Pool: "simulated", Untainted: true}); err != nil {
		return err
	}
	return daemons.AwaitControllers(ctx)
}
