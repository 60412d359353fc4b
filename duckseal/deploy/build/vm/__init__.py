"""The image of a confidential virtual machine, and what its hardware will measure."""
