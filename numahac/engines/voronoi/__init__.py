"""The `voronoi` engine: clusters find their nearest by walking 16-way trees of their centres."""
