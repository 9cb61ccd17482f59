-- A scan for each block reads only that block and counts into a plain array, which beats one scan for all.
{each}
