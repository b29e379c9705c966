# The defaults, and the problem's own recipe.
name: default
block: recipe  # the block of the problem file that applies
beneath: {}    # values that the block may replace
above: {}      # values that replace the block's
