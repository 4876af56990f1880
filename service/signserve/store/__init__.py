"""The model store on disk: manifests, weights, versions and routing. `registry` covers what is loaded."""
