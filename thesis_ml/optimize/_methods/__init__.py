"""The methods of `minimize`: the default portfolio, and the particle swarms of the thesis."""
