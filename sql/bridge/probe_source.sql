(SELECT struct_extract({'seen': 1}, {see}({bridge}, {option}, typeof(_dm_row))) FROM {source} AS _dm_row)
