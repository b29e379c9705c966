# Short for schedule=naive optimizer=lbfgs.
name: lbfgs
